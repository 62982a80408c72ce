"""The kernel averages, which are the papers' model: their answers, and the search for their widths."""
