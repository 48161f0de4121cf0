import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd

import cymeans
from cymeans.study.report import render


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def blobs(n_rows, n_columns):
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    X[: n_rows // 3] += 6
    return X


def test_names_and_cells_stay_text_and_the_page_needs_no_network():
    names = ["<script>x</script>", "温度 $\\frac{$"]
    frame = pd.DataFrame(blobs(60, 2), columns=names)
    frame["<iframe>"] = [f"<video>{{{{ {row} }}}}" for row in range(60)]
    frame.iloc[7, 0] = 1e5
    page = Page(render(cymeans.analyze(frame, max_k=3)))
    assert not page.tags & {"script", "iframe", "video", "link"}
    assert all(text in page.text for text in [*names, "<video>{{", "Row 8", "max_k=3"])
    prefixes, images = zip(*(link.split(",") for link in page.links), strict=True)
    assert set(prefixes) == {"data:image/svg+xml;base64"}
    drawn = "".join(ElementTree.fromstring(base64.b64decode(images[0])).itertext())
    assert all(name in drawn for name in names)


def test_the_page_is_the_same_each_time_whatever_the_plot_settings():
    study = cymeans.analyze(blobs(40, 1), max_k=2)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        styled = render(study)
    assert styled == render(study)


def test_the_page_stays_small_for_many_columns_clusters_and_gaps():
    X = blobs(900, 120)
    X[::5, 0] = np.nan
    html = render(cymeans.analyze(X, k=25, max_k=2))
    assert len(html) < 500_000
    assert "the 20 largest of 25 clusters and the 40 most telling of 120 columns" in html
    assert "and 140 more" in html
