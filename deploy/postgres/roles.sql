-- Run once, by a superuser, with psql 15 or later, in slabscout's empty database. The postgres image does that itself.
\getenv owner_password DATABASE_PASSWORD
\getenv reader_password DATABASE_READER_PASSWORD

CREATE ROLE slabscout LOGIN PASSWORD :'owner_password';
ALTER DATABASE :"DBNAME" OWNER TO slabscout;

CREATE ROLE slabscout_reader LOGIN PASSWORD :'reader_password' CONNECTION LIMIT 10;
ALTER ROLE slabscout_reader SET statement_timeout = '10s';
REVOKE ALL ON DATABASE :"DBNAME" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"DBNAME" TO slabscout_reader;

-- Migrations create the tables later. Default privileges would cover all of them, so each grant is made as its table
-- appears. A table that is not named here stays closed, and so does `trades.attempt`, which holds signed transactions.
CREATE SCHEMA reader;
CREATE FUNCTION reader.grant_tables() RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE
    readable record;
BEGIN
    FOR readable IN
        SELECT DISTINCT name, columns
        FROM (VALUES
            ('public.alerts', ''),
            ('public.book', ''),
            ('public.cards', ''),
            ('public.partitions', ''),
            ('public.sales', ''),
            ('public.trades', '(id, mint, state, is_open, created_at, body)')
        ) AS allowed (name, columns)
        JOIN pg_event_trigger_ddl_commands() ON object_identity = name
    LOOP
        EXECUTE format('GRANT SELECT %s ON %s TO slabscout_reader', readable.columns, readable.name);
    END LOOP;
END $$;
CREATE EVENT TRIGGER grant_to_reader ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE')
    EXECUTE FUNCTION reader.grant_tables();
