"""What beta trades: plots the bias and the noise of Algorithm 2 beside Theorem 4's bound."""

import matplotlib.pyplot as plt
import numpy as np

import steadygrad as sg

STEPS = 10**6

model = sg.problems.three_state()
policy = model.default_policy().with_theta([1, 1, -1, -1])
horizons = np.geomspace(1, 1000, 13)
betas = 1 - 1 / horizons

limit = sg.gradient_limit(model, policy, betas=betas)
theorem = [sg.bias_bound(model, policy, beta=beta) for beta in betas]
runs = [sg.estimate(model, policy, steps=STEPS, beta=beta, baseline=False, seed=0) for beta in betas]
noise = np.array([np.linalg.norm(run.stderr) for run in runs]) / np.linalg.norm(limit.gradient)

figure, (trade, bound) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
trade.loglog(horizons, limit.errors, label="bias")
trade.loglog(horizons, noise, label=f"standard deviation over {STEPS:,} steps")
trade.loglog(horizons, np.hypot(limit.errors, noise), "k:", label="root-mean-square error")
trade.set(title="Bias falls and variance grows with β", ylabel="relative to the true gradient")
bound.loglog(horizons, [point.error for point in theorem], label="shortfall of β∇ᵦη along the gradient")
bound.loglog(horizons, [point.bound for point in theorem], "C3--", label="its bound")
bound.set(title="Theorem 4")
for axes in (trade, bound):
    axes.set_xlabel("1 / (1 - β)")
    axes.legend(frameon=False)
figure.savefig("bias_and_variance.png", dpi=120)
print("Wrote bias_and_variance.png")
