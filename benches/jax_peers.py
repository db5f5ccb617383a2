"""The workloads in JAX, each compiled as one loop."""

from functools import partial

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def line_step(point: jax.Array, x: jax.Array, y: jax.Array, step_size: jax.Array | float) -> jax.Array:
    residual = point[0] + point[1] * x - y
    return point - step_size * jnp.stack([residual.mean(), (residual * x).mean()])


@partial(jax.jit, static_argnums=3)
def line(x: jax.Array, y: jax.Array, step_size: jax.Array | float, steps: int) -> jax.Array:
    end: jax.Array = jax.lax.fori_loop(0, steps, lambda _, at: line_step(at, x, y, step_size), jnp.array([15.0, 1.0]))
    return end


@partial(jax.jit, static_argnums=3)
def sweep(x: jax.Array, y: jax.Array, step_sizes: jax.Array, steps: int) -> jax.Array:
    ends: jax.Array = jax.vmap(lambda step_size: line(x, y, step_size, steps))(step_sizes)
    return ends


@partial(jax.jit, static_argnums=3)
def sgd(x: jax.Array, y: jax.Array, step_size: jax.Array | float, steps: int) -> jax.Array:
    def step(point: jax.Array, key: jax.Array) -> tuple[jax.Array, None]:
        picked = jax.random.randint(key, (500,), 0, len(x), dtype=jnp.int32)
        return line_step(point, x[picked], y[picked], step_size), None

    return jax.lax.scan(step, jnp.ones(2), jax.random.split(jax.random.key(0), steps))[0]


@partial(jax.jit, static_argnums=3)
def sgd_sweep(x: jax.Array, y: jax.Array, step_sizes: jax.Array, steps: int) -> jax.Array:
    ends: jax.Array = jax.vmap(lambda step_size: sgd(x, y, step_size, steps))(step_sizes)
    return ends


@partial(jax.jit, static_argnums=2)
def wide(x: jax.Array, y: jax.Array, steps: int) -> jax.Array:
    end: jax.Array = jax.lax.fori_loop(
        0, steps, lambda _, w: w - 0.1 * ((x @ w - y) @ x) / len(y), jnp.zeros(x.shape[1])
    )
    return end
