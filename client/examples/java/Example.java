// Calls tensord with nothing but stubs generated from its .proto files. run.sh builds and runs it.

import dev.tensord.v1.ComputeGrpc;
import dev.tensord.v1.DataType;
import dev.tensord.v1.ExecuteRequest;
import dev.tensord.v1.TensorProto;
import dev.tensord.v1.TensorShapeProto;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

public class Example {
  static TensorProto vector(Float... values) {
    var size = TensorShapeProto.Dim.newBuilder().setSize(values.length);
    return TensorProto.newBuilder()
        .setDtype(DataType.DT_FLOAT)
        .setTensorShape(TensorShapeProto.newBuilder().addDim(size))
        .addAllFloatVal(List.of(values))
        .build();
  }

  public static void main(String[] arguments) {
    String address = System.getenv().getOrDefault("TENSORD_ADDRESS", "localhost:50051");
    ManagedChannel channel = ManagedChannelBuilder.forTarget(address).usePlaintext().build();
    ExecuteRequest request =
        ExecuteRequest.newBuilder()
            .setKernel("Minimum")
            .putInputs("a", vector(1f, 5f, 3f))
            .putInputs("b", vector(2f))
            .build();

    // The values are complete only once the stream has ended without an error.
    List<Float> values = new ArrayList<>();
    ComputeGrpc.newBlockingStub(channel)
        .withDeadlineAfter(1, TimeUnit.MINUTES)
        .execute(request)
        .forEachRemaining(chunk -> values.addAll(chunk.getTensor().getFloatValList()));
    System.out.println(values);
    channel.shutdownNow();
  }
}
