"""What the commands do, as typed functions. Import them from `testledger`."""
