// Processes that train one model.

%shared_ptr(Group)
%nodefaultctor Group;
class Group {
 public:
  size_t rank() const;
  size_t size() const;
  bool reports_failure() const;
  %extend {
    // {begin, end}
    Shape share_of(size_t total) {
      const Share share = $self->ShareOf(total);
      return {share.begin, share.end};
    }
    Tensor sum(const Tensor& x) {
      Tensor sum = x.Clone();
      $self->Sum(&sum);
      return sum;
    }
    Bytes broadcast(const Bytes& bytes, size_t source) {
      return {$self->Broadcast(bytes.value, source)};
    }
    void together(const Object& attempt) { Together(*$self, attempt); }
  }
};

%inline %{
std::shared_ptr<Group> world() { return Group::World(); }
std::shared_ptr<Group> alone() { return Group::Alone(); }
// It needs no MPI.
size_t launch_rank() { return ReadLaunch().rank; }
%}
