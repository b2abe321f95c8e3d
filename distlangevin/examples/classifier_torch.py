from torch import nn


def model(inputs=784, hidden=128):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, 10))


def loss(output, target):
    return nn.functional.cross_entropy(output, target)
