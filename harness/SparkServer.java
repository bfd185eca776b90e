import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.Trigger;

/**
 * The JVM's half of spark.py. It connects to the host and port in its arguments, and answers each
 * line of JSON (a statement, or a stream to run) with another, until the connection closes.
 */
class SparkServer {
    // By default Spark leaves nulls out, and cuts timestamps to milliseconds.
    private static final Map<String, String> WHOLE_VALUES = Map.of(
        "ignoreNullFields", "false",
        "timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
        "timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS");

    public static void main(String[] arguments) throws IOException {
        var json = new ObjectMapper();
        try (var spark = SparkSession.builder().getOrCreate();
             var socket = new Socket(arguments[0], Integer.parseInt(arguments[1]))) {
            spark.sparkContext().setLogLevel("WARN");
            var requests = new BufferedReader(
                new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
            var replies = new PrintStream(socket.getOutputStream(), true, StandardCharsets.UTF_8);
            for (String line; (line = requests.readLine()) != null; ) {
                replies.println(json.writeValueAsString(reply(spark, json.readTree(line))));
            }
        }
    }

    private static Map<String, Object> reply(SparkSession spark, JsonNode request) {
        try {
            if (request.has("source")) {
                stream(spark, request.get("source").asText(), request.get("sink").asText());
                return Map.of();
            }
            var rows = spark.sql(request.get("sql").asText());
            return Map.of("schema", rows.schema().json(), "rows", asJson(rows));
        } catch (Exception error) {
            error.printStackTrace();
            return Map.of("error", error.toString());
        }
    }

    private static void stream(SparkSession spark, String source, String sink) throws Exception {
        var rows = source.contains("://")
            ? spark.readStream().schema(spark.read().parquet(source).schema()).parquet(source)
            : spark.readStream().table(source);
        rows.writeStream().format("parquet").option("checkpointLocation", sink + "-checkpoint")
            .trigger(Trigger.AvailableNow()).start(sink).awaitTermination();
    }

    private static List<String> asJson(Dataset<Row> rows) {
        var row = functions.to_json(functions.struct(functions.col("*")), WHOLE_VALUES);
        return rows.select(row).as(Encoders.STRING()).collectAsList();
    }
}
