"""How much to spread and when to repeat: the table's rates, and the balance of salt on the road."""
