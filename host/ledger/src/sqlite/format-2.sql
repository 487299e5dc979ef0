-- The conversations of agents.
CREATE TABLE transcripts (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    entry TEXT NOT NULL
) STRICT;
CREATE INDEX transcripts_by_conversation ON transcripts (run, conversation);
