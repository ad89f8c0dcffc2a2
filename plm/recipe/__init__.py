"""Recipes: their settings, the stage cache, and one module for each stage."""
