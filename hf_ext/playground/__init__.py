"""`hf-ext play`: the reports in a live page, on Gradio."""
