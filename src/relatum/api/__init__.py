"""The public interface. `relatum` itself exports its names."""
