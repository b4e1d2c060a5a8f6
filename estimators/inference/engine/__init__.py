"""The fast bootstrap. Only `inference` may import it."""
