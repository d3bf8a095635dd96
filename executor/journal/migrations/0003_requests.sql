-- What a running operation has sent to its hosts, as a JSON array. Its ending drops this, or moves it into the result.
ALTER TABLE operations ADD COLUMN requests TEXT;

PRAGMA user_version = 3;
