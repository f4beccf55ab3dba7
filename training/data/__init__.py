"""From finished trips to what a network learns from and is tested on."""
