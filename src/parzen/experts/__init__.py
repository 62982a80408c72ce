"""The fitted Parzen-window model: a weighted stack of experts, over one copy of the training rows."""
