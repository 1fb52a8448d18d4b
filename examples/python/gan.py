"""A Wasserstein GAN with a gradient penalty, which learns to draw points of a tilted Gaussian."""

import numpy as np

import singa_like as sl
from singa_like.layers import Dense, ReLU

BATCH, STEPS = 128, 800
CENTRE, TILT = sl.tensor([2.0, -1.0]), sl.tensor([[1.0, 0.5], [0.0, 0.25]])

sl.manual_seed(0)
generator = sl.Sequential(Dense(16), ReLU(), Dense(2))
critic = sl.Sequential(Dense(64), ReLU(), Dense(64), ReLU(), Dense(1))
generator_adam = sl.optimizers.Adam(generator.parameters(), beta_1=0.5, beta_2=0.9)
critic_adam = sl.optimizers.Adam(critic.parameters(), 0.003, beta_1=0.5, beta_2=0.9)


def real(count: int) -> sl.Tensor:
    return CENTRE + sl.randn(count, 2) @ TILT


def fake(count: int) -> sl.Tensor:
    points: sl.Tensor = generator(sl.randn(count, 4))
    return points


def penalty(a: sl.Tensor, b: sl.Tensor) -> sl.Tensor:
    """How much steeper than 1 the critic is between two batches."""
    between = (a + sl.rand(BATCH, 1) * (b - a)).requires_grad_()
    (slope,) = sl.grad(critic(between).sum(), between, create_graph=True)
    excess: sl.Tensor = (slope.norm(dim=1) - 1).relu().square().mean()
    return excess


for step in range(STEPS):
    for _ in range(3):
        with sl.no_grad():
            x, y = real(BATCH), fake(BATCH)
        critic_adam.zero_grad()
        (critic(y).mean() - critic(x).mean() + penalty(x, y)).backward()
        critic_adam.step()

    generator_adam.learning_rate = 0.003 * (1 - step / STEPS)
    generator_adam.zero_grad()
    (-critic(fake(BATCH)).mean()).backward()
    generator_adam.step()

with sl.no_grad():
    drawn, wanted = fake(10_000).numpy(), real(10_000).numpy()
print("mean", drawn.mean(0), "for", wanted.mean(0))
print("covariance", np.cov(drawn.T).ravel(), "for", np.cov(wanted.T).ravel())
