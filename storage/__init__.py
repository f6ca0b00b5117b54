"""The writer, the readers, the migrations and all SQL, one module a subject."""
