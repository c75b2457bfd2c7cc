-- A dump of a file of calls, as version 1 writes it.
BEGIN TRANSACTION;
CREATE TABLE calls (
    row TEXT NOT NULL,    -- A hash of the row's cells.
    model TEXT NOT NULL,
    outcome TEXT,         -- NULL until the call has ended.
    action TEXT,
    cost REAL             -- Until the call has ended, the most that it can cost.
);
INSERT INTO "calls" VALUES('6dd1560bf2a106fba6b103d8','first','none',NULL,0.001);
INSERT INTO "calls" VALUES('3d048bc3b50322e1cdfccde3','first','answered','billing',0.001);
CREATE TABLE written (fingerprint TEXT NOT NULL);
COMMIT;
PRAGMA application_id = 1667393644;
PRAGMA user_version = 1;
