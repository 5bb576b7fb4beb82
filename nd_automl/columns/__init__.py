"""What a user's columns hold: their kinds, their values, and the words of their texts."""
