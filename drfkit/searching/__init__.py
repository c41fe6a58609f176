"""`search` and `train`: from the user's data to a trained model, or an ensemble of them."""
