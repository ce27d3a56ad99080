"""What the store holds of a model, and the state that its log folds to."""
