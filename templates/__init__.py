"""The jinja2 templates that ship with hf-ext, installed as `hf_ext.templates`."""
