"""The list of preparation steps on the Data page, and the dialogs that edit them."""
