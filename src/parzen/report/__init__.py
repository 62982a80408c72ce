"""Metrics, plots and the HTML report. `plots` and `page` need the extra `parzen[plot]`."""
