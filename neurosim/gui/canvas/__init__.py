"""The pyqtgraph backend of `plots.canvas.Canvas`, the network diagram, and PNG and SVG rendering."""
