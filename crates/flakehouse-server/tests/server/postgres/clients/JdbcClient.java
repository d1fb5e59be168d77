import java.sql.*;
import java.time.Instant;
import java.util.*;

/** The JDBC driver, used as a BI tool uses it, against the store that drivers.rs fills. */
public class JdbcClient {
    public static void main(String[] arguments) throws SQLException {
        var environment = System.getenv();
        var url = "jdbc:postgresql://" + environment.get("PGHOST") + ":" + environment.get("PGPORT") + "/flakehouse";
        try (var connection = DriverManager.getConnection(url, "analyst", environment.get("PGPASSWORD"))) {
            metadata(connection.getMetaData());
            catalog(connection.createStatement());
            rows(connection);
        }
    }

    static void metadata(DatabaseMetaData data) throws SQLException {
        equal(data.getDatabaseMajorVersion(), 16);
        equal(data.getMaxColumnNameLength(), 63);
        equal(data.getDefaultTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
        equal(data.getSQLKeywords().contains("ilike"), true);
        has(data.getCatalogs(), "flakehouse", "TABLE_CAT");
        has(data.getSchemas(), "public", "TABLE_SCHEM");
        has(data.getTypeInfo(), "float8|" + Types.DOUBLE, "TYPE_NAME", "DATA_TYPE");
        String[] kinds = {"TABLE", "VIEW"};
        has(data.getTables(null, "public", "%", kinds), "case_scores|TABLE", "TABLE_NAME", "TABLE_TYPE");
        has(data.getTables(null, null, "case\\_runs", kinds), "case_runs|VIEW", "TABLE_NAME", "TABLE_TYPE");
        String[] shown = {"COLUMN_NAME", "TYPE_NAME", "DATA_TYPE"};
        has(data.getColumns(null, "public", "case_scores", "%"), "flaky_score|float8|" + Types.DOUBLE, shown);
        has(data.getColumns(null, null, "launches", null), "launch_time|timestamptz|" + Types.TIMESTAMP, shown);
        equal(all(data.getTablePrivileges(null, "public", "defects"), "PRIVILEGE"), List.of("SELECT"));
        for (var none : List.of(
                data.getPrimaryKeys(null, "public", "defects"),
                data.getImportedKeys(null, "public", "defects"),
                data.getExportedKeys(null, "public", "defects"),
                data.getIndexInfo(null, "public", "defects", false, true),
                data.getBestRowIdentifier(null, "public", "defects", 0, true),
                data.getFunctions(null, "public", "%"),
                data.getProcedures(null, "public", "%"),
                data.getProcedureColumns(null, "public", "%", "%"),
                data.getUDTs(null, "public", "%", null))) {
            equal(none.next(), false);
        }
    }

    /** Such tools also read the catalog in SQL of their own, which has these shapes. */
    static void catalog(Statement sql) throws SQLException {
        has(sql.executeQuery("""
            SELECT c.oid, c.*, d.description, pg_catalog.pg_get_expr(c.relpartbound, c.oid) AS bound
            FROM pg_catalog.pg_class c LEFT OUTER JOIN pg_catalog.pg_description d
                ON d.objoid = c.oid AND d.objsubid = 0 AND d.classoid = 'pg_class'::regclass
            WHERE c.relnamespace = 'public'::regnamespace ORDER BY relname"""), "defects|r", "relname", "relkind");
        has(sql.executeQuery("""
            SELECT c.column_name, c.udt_name, k.column_name IS NOT NULL AS "pk?",
                col_description(format('%I.%I', c.table_schema, c.table_name)::regclass::oid, c.ordinal_position)
            FROM information_schema.columns c LEFT JOIN (
                SELECT t.table_name, u.column_name FROM information_schema.table_constraints t
                JOIN information_schema.key_column_usage u ON t.constraint_name = u.constraint_name
            ) k ON k.table_name = c.table_name AND k.column_name = c.column_name
            WHERE c.table_schema !~ '^information_schema|pg_'"""), "flagged|bool|f", "column_name", "udt_name", "pk?");
        has(sql.executeQuery("""
            SELECT tablename, has_table_privilege(current_user, '"public".' || tablename, 'select') AS reads,
                has_any_column_privilege(current_user, tablename, 'update') AS writes
            FROM pg_tables WHERE schemaname = 'public'"""), "defects|t|f", "tablename", "reads", "writes");
    }

    static void rows(Connection connection) throws SQLException {
        equal(connection.isValid(0), true);
        equal(connection.getSchema(), "public");
        connection.setReadOnly(true);
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
        connection.setAutoCommit(false);

        var savepoint = connection.setSavepoint();
        try {
            connection.createStatement().execute("DELETE FROM defects");
            throw new AssertionError("a write was taken");
        } catch (SQLException refusal) {
            equal(refusal.getSQLState(), "25006");
            connection.rollback(savepoint);
        }

        // The driver asks for Java's own time zone as it connects.
        var first = connection.createStatement().executeQuery("SELECT min(launch_time)::text AS at FROM launches");
        has(first, "2026-01-01 05:30:00+05:30", "at");

        // From the sixth run on, the driver names the statement and reads in binary.
        var late = connection.prepareStatement(
            "SELECT launch_id, launch_time FROM launches WHERE launch_time > ? AND cases = ? ORDER BY launch_time");
        late.setFetchSize(2);
        for (int run = 0; run < 7; run++) {
            late.setTimestamp(1, Timestamp.from(Instant.parse("2026-01-02T00:00:00Z")));
            late.setInt(2, 2);
            var found = late.executeQuery();
            found.next();
            equal(found.getTimestamp(2).toInstant(), Instant.parse("2026-01-02T06:00:00Z"));
            equal(found.getMetaData().getColumnTypeName(2), "timestamptz");
            equal(all(found, "launch_id"), List.of("7", "8", "9", "10"));
        }

        var named = connection.prepareStatement("SELECT ARRAY[name] FROM case_scores WHERE name = ANY(?)");
        named.setArray(1, connection.createArrayOf("text", new String[] {"it's flaky", "other"}));
        var found = named.executeQuery();
        found.next();
        equal(List.of((Object[]) found.getArray(1).getArray()), List.of("it's flaky"));
        connection.commit();
    }

    static List<String> all(ResultSet rows, String... columns) throws SQLException {
        var lines = new ArrayList<String>();
        while (rows.next()) {
            var line = new StringJoiner("|");
            for (var column : columns) {
                line.add(rows.getString(column));
            }
            lines.add(line.toString());
        }
        return lines;
    }

    static void has(ResultSet rows, String line, String... columns) throws SQLException {
        var lines = all(rows, columns);
        if (!lines.contains(line)) {
            throw new AssertionError(line + " is not among " + lines);
        }
    }

    static void equal(Object found, Object expected) {
        if (!found.equals(expected)) {
            throw new AssertionError("found " + found + ", expected " + expected);
        }
    }
}
