//! The operator and its addons as pods, on a real node.
