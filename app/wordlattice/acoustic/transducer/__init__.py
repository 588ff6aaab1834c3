"""The networks of a transducer: its encoder as an observation model, its predictor and its joint."""
