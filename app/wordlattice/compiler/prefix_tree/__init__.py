"""The CTC decoding graph for a language model that is applied on the fly."""
