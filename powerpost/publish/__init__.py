"""From rendered files to readers: posts, the gallery, the live preview and a starter project."""
