name: heatmap
