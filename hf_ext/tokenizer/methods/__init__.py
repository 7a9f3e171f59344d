"""The methods of a tokenizer, as one class for each job. `base.Tokenizer` inherits them all."""
