"""Finds four kinds of day in Seattle's weather from 2012 to 2015.

The table holds NOAA's daily observations (public domain), as published in vega_datasets.
"""

from pathlib import Path

import numpy as np

import cymeans

COLUMNS = ["rain (mm)", "high (C)", "low (C)", "wind (m/s)"]

table = Path(__file__).with_name("seattle-weather.csv")
days = np.loadtxt(table, delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
mean, spread = days.mean(axis=0), days.std(axis=0)

model = cymeans.KMeans(4, effort=10, random_state=0).fit((days - mean) / spread)

sizes = np.bincount(model.labels_)
print(f"{len(days)} days in {model.n_clusters} clusters, inertia {model.inertia_:.2f}\n")
print("days" + "".join(f"{name:>12}" for name in COLUMNS))
for cluster in np.argsort(-sizes):
    center = model.cluster_centers_[cluster] * spread + mean
    print(f"{sizes[cluster]:4}" + "".join(f"{value:12.1f}" for value in center))

info = cymeans.build_info()
print(f"\nInstruction set: {info.instruction_set}. Threads: up to {info.n_threads}.")
