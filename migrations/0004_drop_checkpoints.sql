-- Its values now have tables of their own.
DROP TABLE checkpoints;
