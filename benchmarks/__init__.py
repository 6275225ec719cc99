"""Speed and memory beside the alternatives, as ratios within one run. See docs/performance.md."""
