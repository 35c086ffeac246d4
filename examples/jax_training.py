"""Trains with JAX. A Batch is a pytree, so it goes into device_put and jit whole.

python examples/jax_training.py FOLDER
"""

import sys

import jax
import jax.numpy as jnp

import feedline as fl
from feedline import transforms as T

RECIPE = [T.Resize((16, 16)), T.Normalize(0.5, 0.25)]


def scores(weights: jax.Array, batch: fl.Batch) -> jax.Array:
    return batch.image.reshape(len(batch.image), -1) @ weights


def loss(weights: jax.Array, batch: fl.Batch) -> jax.Array:
    wanted = jax.nn.one_hot(batch.label, weights.shape[1])
    return -(jax.nn.log_softmax(scores(weights, batch)) * wanted).sum(axis=1).mean()


@jax.jit
def improved(weights: jax.Array, batch: fl.Batch) -> jax.Array:
    return weights - 0.05 * jax.grad(loss)(weights, batch)


def main(folder: str) -> None:
    source = fl.ImageFolder(folder)
    # "fill" gives every batch one shape.
    options = {"batch_size": 8, "last_batch": "fill", "layout": "NHWC", "framework": "jax"}
    weights = jnp.zeros((16 * 16 * 3, len(source.classes)))
    loader = fl.Loader(source, RECIPE, shuffle=True, **options)
    for _ in range(20):
        for batch in loader:
            weights = improved(weights, jax.device_put(batch, jax.devices()[0]))

    right = count = 0
    for batch in fl.Loader(source, RECIPE, **options):
        real = len(batch.label) - batch.pad  # without padding, each image counts exactly once
        right += int((scores(weights, batch).argmax(axis=1) == batch.label)[:real].sum())
        count += real
    print(f"{right} of {count} right")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
