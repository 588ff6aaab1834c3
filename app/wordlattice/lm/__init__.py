"""N-gram models: training, files and scoring. They and hints are both stored as back-off automata."""
