"""Pictures of clusters, drawn with matplotlib.

Each function draws on `ax`, or else on a new pyplot figure, and returns the axes. In place of the
rows and their labels, or of the result of `choose_k`, it takes the result of `analyze`.
"""

from cymeans._errors import needs_extra

with needs_extra("study"):
    from cymeans.plot.heatmaps import correlations, profile
    from cymeans.plot.loss import loss_curves
    from cymeans.plot.maps import clusters, iterations
    from cymeans.plot.scores import elbow, silhouette_by_k, silhouettes, stability_by_k

__all__ = [
    "clusters",
    "correlations",
    "elbow",
    "iterations",
    "loss_curves",
    "profile",
    "silhouette_by_k",
    "silhouettes",
    "stability_by_k",
]
