"""The user's own data: files become tables of text, a `Schema` says what each column is, and tensors follow from it."""
