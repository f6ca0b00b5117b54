"""How people join and sign in. These are handlers of the directory."""
