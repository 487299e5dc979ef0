-- The conversations of agents.
CREATE TABLE transcripts (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;
CREATE INDEX transcripts_by_conversation ON transcripts (run, conversation);

-- What recognises a run's input, whatever the order of its keys.
ALTER TABLE runs ADD COLUMN work BLOB;
UPDATE runs SET work = input;
DROP INDEX runs_by_work;
CREATE INDEX runs_by_work ON runs (account, workflow, work);
