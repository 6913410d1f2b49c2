//! Objects that the classes of several releases render.
