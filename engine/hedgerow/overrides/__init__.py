"""A team's own rules, which answer in the model's place while it learns beneath them."""
