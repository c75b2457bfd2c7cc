"""The tables that a journal has in both databases."""

NAME_COLUMNS = ("action", "led_to", "played", "correct")
"""The columns of `rounds` that hold an action's name, which is text or a whole number."""

ADDED_IN_VERSION_3 = {
    "addressee": "TEXT",
    "cost": "{real}",
    "charge": "{real}",
    "earlier": "TEXT",
    "ranking": "TEXT",
    "probabilities": "TEXT",
    "rewards": "TEXT",
    "answer_position": "{integer}",
    "reward_position": "{integer}",
}
"""The columns of `rounds` that a SQLite store of version 2 lacks, with their types."""

_TABLES = f"""
CREATE TABLE IF NOT EXISTS contexts (
    number {{integer}} PRIMARY KEY, context TEXT NOT NULL, display TEXT
);
CREATE TABLE IF NOT EXISTS candidates (number {{integer}} PRIMARY KEY, candidates TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS rounds (
    number {{integer}} PRIMARY KEY, id TEXT NOT NULL UNIQUE, time {{real}} NOT NULL, allowed TEXT,
    action {{name}} NOT NULL, probability {{real}} NOT NULL, floor {{real}} NOT NULL,
    entropy {{real}} NOT NULL, confidence {{real}}, audit {{integer}} NOT NULL DEFAULT 0,
    version {{integer}}, question TEXT, expert TEXT, advice TEXT, rejected TEXT,
    answered_at {{real}}, led_to {{name}}, outcome TEXT, reward {{real}}, played {{name}},
    correct {{name}}, rewarded_at {{real}}, retracted_at {{real}}, erased_at {{real}},
    {", ".join(map(" ".join, ADDED_IN_VERSION_3.items()))}
);
CREATE INDEX IF NOT EXISTS answers ON rounds (answered_at) WHERE answered_at IS NOT NULL;
CREATE VIEW decisions AS SELECT context, display, rounds.*, candidates.candidates
    FROM rounds JOIN contexts USING (number) LEFT JOIN candidates USING (number);
CREATE TABLE IF NOT EXISTS events (
    position {{integer}} PRIMARY KEY, count {{integer}} NOT NULL, events TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS periods (
    place {{integer}} PRIMARY KEY, period TEXT NOT NULL, position {{integer}} NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS changes (
    number {{integer}} PRIMARY KEY, time {{real}} NOT NULL, by TEXT, kind TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS action_sets (since {{integer}} PRIMARY KEY, actions TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tokens (
    hash {{bytes}} PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
    created {{real}} NOT NULL, revoked {{real}}
)
"""


def statements(*, integer: str, real: str, name: str, bytes: str) -> list[str]:
    """The statements that make the tables which are missing, given a database's column types."""
    return _TABLES.format(integer=integer, real=real, name=name, bytes=bytes).split(";")
