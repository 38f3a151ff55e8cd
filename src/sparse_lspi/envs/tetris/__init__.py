"""Tetris: `game` is the environment, `view` what an agent sees and `bulk` many games at once."""
