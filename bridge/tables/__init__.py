"""Rows into SQL tables: the handler behind `table=`."""
