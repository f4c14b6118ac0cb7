import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.*;

/** Writes each line of input as a key and its value. Arguments: bootstrap servers, topic, serde. */
public class JavaProducer {
    public static void main(String[] arguments) throws Exception {
        String serde = arguments[2];
        Class<?> serializer = switch (serde) {
            case "int" -> IntegerSerializer.class;
            case "long" -> LongSerializer.class;
            case "double" -> DoubleSerializer.class;
            default -> StringSerializer.class;
        };
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", arguments[0], "key.serializer", serializer, "value.serializer", serializer,
            "linger.ms", 0);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var producer = new KafkaProducer<Object, Object>(settings)) {
            for (String line : input.lines().toList()) {
                Object data = switch (serde) {
                    case "int" -> Integer.valueOf(line);
                    case "long" -> Long.valueOf(line);
                    case "double" -> Double.valueOf(line);
                    default -> line;
                };
                producer.send(new ProducerRecord<>(arguments[1], data, data)).get();
            }
        }
    }
}
