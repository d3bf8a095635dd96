-- A large result is in a file of this name, in place of the result column.
ALTER TABLE operations ADD COLUMN result_file TEXT;

PRAGMA user_version = 2;
