"""Shows how gradient descent depends on its rate, the scale of the features and the batch size.

It fits the prices of simulated flats to their floor areas and room counts, and saves a picture:

    python examples/gradient_descent.py [gradient-descent.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from cymeans import DivergenceError, GradientDescentRegressor, plot

EPOCHS = 40
COMPARISONS = {
    "Learning rates": {
        f"rate {rate}": {"learning_rate": rate} for rate in (0.01, 0.1, 0.8, 1.2, "auto")
    },
    "Raw and standardised features": {
        "raw, rate 0.0001": {"learning_rate": 1e-4, "standardize": False},
        "raw, rate 0.0003": {"learning_rate": 3e-4, "standardize": False},
        "standardised, rate 0.8": {"learning_rate": 0.8},
    },
    "Methods at rate 0.02": {
        method: {"method": method, "learning_rate": 0.02}
        for method in ("batch", "minibatch", "sgd")
    },
}

rng = np.random.default_rng(0)
area = rng.uniform(30, 160, 500)
rooms = np.clip(np.round(area / 30 + rng.normal(0, 0.8, 500)), 1, None)
X = np.column_stack([area, rooms])
price = 120 + 2.5 * area + 25 * rooms + rng.normal(0, 20, 500)  # in thousands

figure = Figure(figsize=(14, 4.2), layout="constrained")
for ax, (title, settings) in zip(figure.subplots(1, 3), COMPARISONS.items(), strict=True):
    print(title)
    runs: dict[str, GradientDescentRegressor | DivergenceError] = {}
    for name, parameters in settings.items():
        model = GradientDescentRegressor(max_iter=EPOCHS, random_state=0, **parameters)
        try:
            runs[name] = model.fit(X, price)
            outcome = f"loss {model.loss_history_[-1]:7.1f} in epoch {model.n_iter_}"
            outcome += ", converged" if model.converged_ else ""
        except DivergenceError as error:
            runs[name] = error
            outcome = f"diverged in epoch {len(error.loss_history)}"
        print(f"  {name:24}{outcome}")
    plot.loss_curves(runs, ax=ax).set_title(title)

path = sys.argv[1] if len(sys.argv) > 1 else "gradient-descent.png"
figure.savefig(path, dpi=110)
print(f"Saved {path}")
