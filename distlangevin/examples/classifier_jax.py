import jax
import jax.numpy as jnp

def init(key, inputs=784, hidden=128):
    draw, (first, second) = jax.nn.initializers.lecun_normal(), jax.random.split(key)
    return draw(first, (inputs, hidden)), jnp.zeros(hidden), draw(second, (hidden, 10)), jnp.zeros(10)

def model(parameters, features):
    w, b, v, c = parameters
    return jax.nn.relu(features.reshape(len(features), -1) @ w + b) @ v + c

def loss(output, target):
    return -jnp.take_along_axis(jax.nn.log_softmax(output), target[:, None], axis=1).mean()
