"""`stats`: tokenizers side by side on some texts."""
