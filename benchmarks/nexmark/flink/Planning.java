import java.util.ArrayList;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.catalog.Column;
import org.apache.flink.table.types.DataType;

/** Has Flink's SQL planner make a job of what flink_jobs.py describes. */
class Planning {
    static JobGraph plan(Configuration common, JsonNode job) {
        Configuration settings = new Configuration(common);
        job.get("settings").properties().forEach(each -> settings.setString(each.getKey(), each.getValue().asText()));
        StreamExecutionEnvironment environment = new StreamExecutionEnvironment(settings);
        StreamTableEnvironment tables = StreamTableEnvironment.create(
                environment, EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(settings).build());
        tables.createTemporarySystemFunction("epoch_ms", Functions.EpochMilliseconds.class);
        tables.createTemporarySystemFunction("count_letter", Functions.CountLetter.class);
        tables.createTemporarySystemFunction("side_input", Functions.SideInput.class);
        texts(job.get("tables")).forEach(tables::executeSql);

        Table rows = tables.sqlQuery(job.get("select").asText());
        tables.createStatementSet().addInsert(sink(rows, job), rows).attachAsDataStream();
        return environment.getStreamGraph().getJobGraph();
    }

    private static TableDescriptor sink(Table rows, JsonNode job) {
        List<String> key = texts(job.get("key"));
        Schema.Builder schema = Schema.newBuilder();
        for (Column column : rows.getResolvedSchema().getColumns()) {
            DataType type = column.getDataType();
            schema.column(column.getName(), key.contains(column.getName()) ? type.notNull() : type);
        }
        if (!key.isEmpty()) {
            schema.primaryKey(key);
        }
        JsonNode options = job.get("sink");
        TableDescriptor.Builder sink = TableDescriptor.forConnector(options.get("connector").asText());
        options.properties().forEach(each -> sink.option(each.getKey(), each.getValue().asText()));
        return sink.schema(schema.build()).partitionedBy(texts(job.get("partitionBy")).toArray(String[]::new)).build();
    }

    private static List<String> texts(JsonNode array) {
        List<String> texts = new ArrayList<>();
        array.forEach(item -> texts.add(item.asText()));
        return texts;
    }
}
