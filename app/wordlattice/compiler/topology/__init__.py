"""How phones or letters are spread over frames: CTC, monophone HMMs and tied-state HMMs."""
