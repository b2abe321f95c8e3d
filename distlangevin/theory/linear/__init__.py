"""A linear rule on a quadratic problem, as matrices that move a mean and a covariance."""
