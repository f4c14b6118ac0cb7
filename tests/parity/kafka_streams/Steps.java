import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Builds from Headrace's steps the topology that a Kafka Streams user would write for them. */
@SuppressWarnings("unchecked")
class Steps {
    // Kafka Streams has no window that never closes. No case lasts this long.
    private static final Duration FOR_EVER = Duration.ofDays(1);

    private final StreamsBuilder builder = new StreamsBuilder();
    private final Map<String, Object> named = new HashMap<>();
    private final long retention;

    private Steps(long retention) {
        this.retention = retention;
    }

    static Topology build(JsonNode steps, long retention) {
        Steps translation = new Steps(retention);
        Object last = null;
        for (JsonNode step : steps) {
            Object input = step.has("from") ? translation.named.get(step.get("from").asText()) : last;
            var verb = step.properties().stream()
                .filter(field -> !List.of("name", "from").contains(field.getKey()))
                .findFirst().orElseThrow();
            last = translation.apply(verb.getKey(), verb.getValue(), input);
            translation.named.put(step.path("name").asText(), last);
        }
        return translation.builder.build();
    }

    private Object apply(String verb, JsonNode options, Object input) {
        return switch (verb) {
            case "stream" -> builder.stream(options.get("topic").asText());
            case "table" -> builder.table(options.get("topic").asText(), tableStore(options));
            case "globalTable" ->
                builder.globalTable(options.get("topic").asText(), Materialized.as(store(options)));
            case "toTable" -> stream(input).toTable(tableStore(options));
            case "toStream" -> table(input).toStream();
            case "merge" -> stream(named.get(options.get(0).asText())).merge(stream(named.get(options.get(1).asText())));
            case "filter" -> filter(input, options.asText());
            case "mapValues" -> table(input).mapValues(Expressions.ofValue(options.asText())::apply);
            case "selectKey" -> stream(input).selectKey((key, value) -> Expressions.ofValue(options.asText()).apply(value));
            case "groupBy" -> group(input, options.asText());
            case "window" -> window((KGroupedStream<String, String>) input, options);
            case "count" -> count(emitting(input, options)).mapValues(count -> count.toString());
            case "reduce" -> reduce(emitting(input, options), options);
            case "aggregate" -> aggregate(emitting(input, options), options);
            case "join" -> join(input, named.get(options.get("with").asText()), options);
            case "suppress" -> table(input).suppress(Suppressed.untilTimeLimit(
                duration(options, "interval"), Suppressed.BufferConfig.unbounded()));
            case "process" -> stream(input).process(Ticker::new);
            case "to" -> write(input, options.get("topic").asText());
            default -> throw new IllegalArgumentException("Add the verb " + verb + " to Steps.java");
        };
    }

    private static Object filter(Object input, String expression) {
        Predicate<String, String> keeps = (key, value) -> Expressions.predicate(expression).test(value);
        return input instanceof KTable ? table(input).filter(keeps) : stream(input).filter(keeps);
    }

    private static Object group(Object input, String expression) {
        if (expression.equals("key")) {
            return input instanceof KTable ? table(input).groupBy(KeyValue::pair) : stream(input).groupByKey();
        }
        var groupOf = Expressions.ofValue(expression);
        return input instanceof KTable
            ? table(input).groupBy((key, value) -> KeyValue.pair(groupOf.apply(value), value))
            : stream(input).groupBy((key, value) -> groupOf.apply(value));
    }

    private static Object window(KGroupedStream<String, String> grouped, JsonNode options) {
        Duration grace = duration(options, "grace");
        Duration size = duration(options, "size");
        return switch (options.get("type").asText()) {
            case "tumbling" -> grouped.windowedBy(TimeWindows.ofSizeAndGrace(size, grace));
            case "hopping" ->
                grouped.windowedBy(TimeWindows.ofSizeAndGrace(size, grace).advanceBy(duration(options, "advance")));
            case "sliding" -> grouped.windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(size, grace));
            case "session" ->
                grouped.windowedBy(SessionWindows.ofInactivityGapAndGrace(duration(options, "gap"), grace));
            default -> throw new IllegalArgumentException("Kafka Streams has no window " + options);
        };
    }

    private static Object emitting(Object grouped, JsonNode options) {
        if (!options.path("outputMode").asText().equals("append")) {
            return grouped;
        }
        return grouped instanceof SessionWindowedKStream<?, ?> sessions
            ? sessions.emitStrategy(EmitStrategy.onWindowClose())
            : ((TimeWindowedKStream<?, ?>) grouped).emitStrategy(EmitStrategy.onWindowClose());
    }

    private KTable<?, Long> count(Object grouped) {
        if (grouped instanceof KGroupedTable<?, ?> rows) return rows.count();
        if (grouped instanceof TimeWindowedKStream<?, ?> windows) return windows.count(windowStore());
        if (grouped instanceof SessionWindowedKStream<?, ?> sessions) return sessions.count(windowStore());
        return ((KGroupedStream<?, ?>) grouped).count();
    }

    private Object reduce(Object grouped, JsonNode options) {
        Reducer<String> add = function(options, "add")::apply;
        if (grouped instanceof KGroupedTable) {
            return ((KGroupedTable<String, String>) grouped).reduce(add, function(options, "subtract")::apply);
        }
        if (grouped instanceof TimeWindowedKStream) {
            return ((TimeWindowedKStream<String, String>) grouped).reduce(add, windowStore());
        }
        if (grouped instanceof SessionWindowedKStream) {
            return ((SessionWindowedKStream<String, String>) grouped).reduce(add, windowStore());
        }
        return ((KGroupedStream<String, String>) grouped).reduce(add);
    }

    private Object aggregate(Object grouped, JsonNode options) {
        Initializer<String> init = () -> Expressions.constant(options.get("init").asText());
        Aggregator<String, String, String> add = (key, value, acc) -> function(options, "add").apply(acc, value);
        if (grouped instanceof KGroupedTable) {
            return ((KGroupedTable<String, String>) grouped)
                .aggregate(init, add, (key, value, acc) -> function(options, "subtract").apply(acc, value));
        }
        if (grouped instanceof SessionWindowedKStream) {
            return ((SessionWindowedKStream<String, String>) grouped)
                .aggregate(init, add, (key, acc, other) -> function(options, "merge").apply(acc, other), windowStore());
        }
        if (grouped instanceof TimeWindowedKStream) {
            return ((TimeWindowedKStream<String, String>) grouped).aggregate(init, add, windowStore());
        }
        return ((KGroupedStream<String, String>) grouped).aggregate(init, add);
    }

    private <K, V, S extends StateStore> Materialized<K, V, S> windowStore() {
        Materialized<K, V, S> store = Materialized.as("windows");
        // Only from this does a suppression below learn that its keys are windowed.
        store.withKeySerde((Serde<K>) Serdes.String());
        return retention == 0 ? store : store.withRetention(Duration.ofMillis(retention));
    }

    private static Materialized<String, String, KeyValueStore<Bytes, byte[]>> tableStore(JsonNode options) {
        return options.has("history")
            ? Materialized.as(Stores.persistentVersionedKeyValueStore(store(options), duration(options, "history")))
            : Materialized.as(store(options));
    }

    private static Object join(Object left, Object right, JsonNode options) {
        ValueJoiner<String, String, String> joiner = function(options, "value")::apply;
        String type = options.get("type").asText();
        boolean inner = type.equals("inner");
        Function<String, String> foreignKey =
            options.has("foreignKey") ? Expressions.ofValue(options.get("foreignKey").asText()) : null;
        if (right instanceof GlobalKTable) {
            var global = (GlobalKTable<String, String>) right;
            KeyValueMapper<String, String, String> pick = (key, value) -> foreignKey == null ? key : foreignKey.apply(value);
            return inner ? stream(left).join(global, pick, joiner) : stream(left).leftJoin(global, pick, joiner);
        }
        if (right instanceof KStream) {
            var window = JoinWindows.ofTimeDifferenceAndGrace(duration(options, "before"), duration(options, "grace"))
                .after(duration(options, "after"));
            if (type.equals("outer")) return stream(left).outerJoin(stream(right), joiner, window);
            return inner ? stream(left).join(stream(right), joiner, window) : stream(left).leftJoin(stream(right), joiner, window);
        }
        if (left instanceof KStream) {
            return inner ? stream(left).join(table(right), joiner) : stream(left).leftJoin(table(right), joiner);
        }
        if (foreignKey != null) {
            return inner ? table(left).join(table(right), foreignKey, joiner) : table(left).leftJoin(table(right), foreignKey, joiner);
        }
        if (type.equals("outer")) return table(left).outerJoin(table(right), joiner);
        return inner ? table(left).join(table(right), joiner) : table(left).leftJoin(table(right), joiner);
    }

    private static Object write(Object input, String topic) {
        KStream<?, ?> records = input instanceof KTable<?, ?> rows ? rows.toStream() : stream(input);
        records.selectKey((key, value) -> key instanceof Windowed<?> windowed
            ? windowed.key() + "@" + windowed.window().start() + "/" + windowed.window().end()
            : Objects.toString(key, null)).to(topic);
        return input;
    }

    private static Duration duration(JsonNode options, String field) {
        return options.has(field)
            ? Duration.ofMillis(Long.parseLong(options.get(field).asText().replace("ms", "")))
            : FOR_EVER;
    }

    private static BinaryOperator<String> function(JsonNode options, String field) {
        return Expressions.ofTwo(options.get(field).asText());
    }

    private static String store(JsonNode options) {
        return options.get("store").asText();
    }

    private static KStream<String, String> stream(Object step) {
        return (KStream<String, String>) step;
    }

    private static KTable<String, String> table(Object step) {
        return (KTable<String, String>) step;
    }
}
